"""Tells people and programs about reviews, by mail, chat or webhook."""
