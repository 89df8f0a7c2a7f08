"""Is the content sound?"""
