"""One module for each question. Each result has a table and a chart."""
