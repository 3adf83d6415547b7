"""From unsegmented sound, writing or readings to their text, by CTC."""
