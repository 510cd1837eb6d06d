"""What ECG and pulse share."""
