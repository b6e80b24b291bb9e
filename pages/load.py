import streamlit as st

st.header("Load")
