"""What a camera costs."""
