"""The wiki pack: sources that never change, and the pages that a model keeps from them."""
