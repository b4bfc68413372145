"""Plotly figures as plain JSON, since Plotly's own classes take longer than a whole page may."""
