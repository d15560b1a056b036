"""What synthetic data adds to a user's labels."""
