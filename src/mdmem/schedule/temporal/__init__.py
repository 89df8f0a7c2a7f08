"""Temporal as the alarm clock for many repos and many machines.

It only wakes a worker, which ticks. What is due, and whether it has run, is still decided in git.
"""
