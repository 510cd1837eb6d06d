"""The tables and reports of the papers that doorward builds on."""
