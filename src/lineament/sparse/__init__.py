"""Sparse coding: the dual-tree complex wavelet transform, the lasso and coupled dictionaries."""
