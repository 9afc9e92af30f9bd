//! Reads the ROOT file container: keys, trees and baskets.
