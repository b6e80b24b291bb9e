import streamlit as st

st.header("Cohorts")
