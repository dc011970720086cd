"""Muzzles and faces: knowing an animal from a few close-up photographs."""
