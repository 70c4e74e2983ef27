"""Tables in any format, as headings and rows of cells. What the columns mean is for `readers` to say."""
