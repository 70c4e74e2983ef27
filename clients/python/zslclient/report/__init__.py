"""The HTML report: `facts` asks the server, `page` writes, and the other modules shape one section each."""
