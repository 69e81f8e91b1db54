"""What a sample's filmed fields come to, and what is wrong with them."""
