"""For an agent that starts itself: the hooks, and setting a harness up to call them."""
