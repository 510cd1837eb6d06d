"""What a site needs in order to span machines: certificates, Mosquitto, bundles and revocation."""
