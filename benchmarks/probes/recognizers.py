"""`python -m probes.recognizers recognizers`: for each line `LANGUAGE COUNT`, print the seconds a phrase took."""

import sys
from time import process_time

from recognizers_date_time import DateTimeRecognizer

from probes.answers import expect
from probes.phrases import NOW, phrase

CULTURES = {"zh": "zh-cn", "en": "en-us"}


def main() -> None:
    models = {language: DateTimeRecognizer(culture).get_datetime_model() for language, culture in CULTURES.items()}
    used = 0
    for line in sys.stdin:
        language, count = line.split()
        phrases = [phrase(language, used + number) for number in range(int(count))]
        used += len(phrases)
        start = process_time()
        answers = [models[language].parse(text, NOW) for text, _ in phrases]
        seconds = process_time() - start
        read = [[value["value"] for found in answer for value in found.resolution["values"]] for answer in answers]
        expect(read, [[str(instant)] for _, instant in phrases])
        print(seconds / len(phrases), flush=True)


if __name__ == "__main__":
    main()
