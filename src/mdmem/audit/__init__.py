"""What an agent knew, what it did, and how to take that back."""
