"""The Streamlit app. Its pages show what `Study` gives them, and compute nothing."""
