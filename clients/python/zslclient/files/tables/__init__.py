"""What all formats of table share: cells, headings, columns and numbers."""
