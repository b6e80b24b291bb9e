"""What the Inspector shows of an analysed run, worked out without Streamlit."""
