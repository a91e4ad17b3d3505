"""Kernel functions and the products of their matrices with vectors."""
