import streamlit as st

st.header("Inspector")
