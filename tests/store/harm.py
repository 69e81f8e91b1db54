"""Ways in which a disk damages a database."""

from vetcasa.store.database import FILE_NAME

PAGE = 4096


def zero_page(folder, number):
    with (folder / FILE_NAME).open("r+b") as file:
        file.seek(number * PAGE)
        file.write(bytes(PAGE))


def zero_page_with(folder, text):
    """Zero each page of a long value that holds the text. Tables' own pages are spared."""
    content = (folder / FILE_NAME).read_bytes()
    pages = [content[at : at + PAGE] for at in range(0, len(content), PAGE)]
    found = [number for number, page in enumerate(pages) if text in page and page[0] == 0]
    assert found
    for number in found:
        zero_page(folder, number)


def lose_database(folder):
    for path in folder.glob(f"{FILE_NAME}*"):
        path.unlink()
