"""What travels between services, and how: topics, messages, signatures and the MQTT client."""
