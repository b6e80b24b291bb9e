import streamlit as st

st.header("Replay")
