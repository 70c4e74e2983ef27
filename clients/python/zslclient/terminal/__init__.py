"""What people see in a terminal: results as text, and progress bars."""
