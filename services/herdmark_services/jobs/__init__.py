"""Work that is done from time to time, apart from the flow of frames."""
