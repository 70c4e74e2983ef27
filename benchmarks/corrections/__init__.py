"""Corrections and the sample of traffic, through a real server: what holds, what it harms, and what it costs."""
