"""The HTML report. `facts` asks the server, `page` writes, and the other modules prepare one section each."""
