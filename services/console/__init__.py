"""The web console and the door screens: a client of the bus like any other."""
