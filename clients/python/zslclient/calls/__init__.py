"""The methods of `Client`, by subject. Wherever `version` is optional, 0 means the live one."""
