"""What tuning the text encoder gains, and what it costs."""
