"""Choosing the feature maps, kernel and settings of one SVM from its training rows."""
