"""Multiple kernel learning for images."""
