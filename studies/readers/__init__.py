"""Files in and out: one module for each input format, and the import and export built on them."""
