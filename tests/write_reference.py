"""Write the generated pages of the manual, and confmerge/_checks/code_index.py.

Run it after you change a code, a command's arguments, or a public name or its docstring.
"""

from reference import generated
from support import PROJECT

if __name__ == "__main__":
    for name, text in generated().items():
        path = PROJECT / name
        if not path.exists() or path.read_text("utf-8") != text:
            path.write_text(text, "utf-8")
            print(f"wrote {name}")
