"""Training the networks that know backs, and measuring them."""
