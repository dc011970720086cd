"""What any service may import."""
