"""Works out each column's type and rules in one pass, in bounded memory."""
