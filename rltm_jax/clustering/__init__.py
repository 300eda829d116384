"""Vectors to a graph and to clusters: neighbours, k-means, merge trees and choosing K."""
