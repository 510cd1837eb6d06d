"""Error rates of the door's own algorithms on a data set. Nothing here needs a broker."""
