"""Corrections: samples whose labels the live version gives to them and their near copies, whatever its model says."""
