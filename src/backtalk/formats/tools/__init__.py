"""The exports of annotation tools and public data sets."""
