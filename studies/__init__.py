"""What is done with grades."""
