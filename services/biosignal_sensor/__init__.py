"""The driver for the BITalino, which records ECG and pulse."""
