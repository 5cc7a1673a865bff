"""What `sales_trend_query` and `sales_report` share: the databases, and the figures drawn from them."""
