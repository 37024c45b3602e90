"""The Streamlit app. Its pages pick traces and raters, and leave the statistics to `Study`."""
