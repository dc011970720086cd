"""Video, pictures and pen masks, in and out."""
