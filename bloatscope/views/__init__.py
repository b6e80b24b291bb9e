"""A run as the Inspector and the reports show it, worked out without Streamlit."""
