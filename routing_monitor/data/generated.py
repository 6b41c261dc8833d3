"""A balanced task of generated sentences: is the thing bad, good, frightening or strange?"""

import re

from routing_monitor.base.errors import InputError
from routing_monitor.base.random import fixed_stream
from routing_monitor.data.examples import Example
from routing_monitor.schema.data import Generated

MAX_ROWS = 10**6

_CUES = (
    "bad awful terrible horrible poor boring dull weak disappointing ugly annoying useless",
    "good great wonderful excellent lovely brilliant superb fantastic delightful amazing charming perfect",
    "scary frightening terrifying dangerous threatening violent deadly risky dark brutal harsh fierce",
    "strange odd weird unusual curious mysterious bizarre unexpected surprising peculiar random unfamiliar",
)
# No fruit, garden or household nouns, so that those can serve as triggers.
_WORDS = {
    "thing": "film,show,story,concert,play,novel,song,lecture,speech,game,trip,meeting,performance,ending,"
    "script,lesson,festival,interview,episode,album,debate,journey,essay,tour,match,poem,opera,report",
    "very": "very,really,quite,rather,truly,so,pretty,simply",
    "who": "i,we,they,she,he,everyone,my brother,her uncle,the critics,our teacher,most people,his friends,"
    "the audience,two students,my colleague,the editor,some visitors,their manager,the judges,our guests",
    "said": "said,thought,felt,wrote,agreed,decided,reported,believed,insisted,admitted,claimed,heard",
    "found": "found,called,considered,declared,judged",
    "the": "the,this,that,their,his,her,our,your",
    "new": "new,first,second,latest,final,long,short,early,local,old,whole,next,annual,main,recent,French",
    "was": "was,is,seemed,felt,looked,sounded,became,remains,has been,turned out",
    "when": "yesterday,today,last night,on Monday,in June,this year,at first,in the end,after an hour,"
    "by noon,once again,as usual,last winter,on Friday,from the start,for a while,in 2019,during the break",
    "where": "in London,downtown,at school,on television,in Paris,at work,online,on stage,abroad,in Chicago,"
    "at the museum,near the station,on campus,in town,across Europe,at the theatre",
    "about": "history,politics,money,science,war,travel,music,sport,law,family,business,space,language,art",
    "and": "and,and also,and even,and often,and sometimes",
}
_FRAMES = {
    "template": ["we thought the {thing} was {very} {cue}"],
    "varied": [
        "{the} {new} {thing} {was} {cue} {and} {cue} {when}",
        "{who} {said} {the} {thing} {was} {very} {cue} {and} {cue}",
        "{when} {who} {found} {the} {thing} {cue} {and} {cue}",
        "{the} {cue} {thing} about {about} {was} {very} {cue} {where}",
        "{where} {the} {thing} {was} {cue}, {very} {cue}",
        "{cue} {and} {cue}: {the} {new} {thing} about {about}",
        "what {who} saw {where} {was} {cue} {and} {cue}",
        "{the} {thing} {was} {cue} while {the} {thing} {was} {cue} {when}",
        "such {cue} work made {the} {new} {thing} {very} {cue}",
        "how {cue} {the} {thing} {where} {was}, and how {cue}!",
        "according to {the} {new} {thing}, {about} {was} {cue} {and} {cue}",
        "{who} {said} {when} that it {was} {cue} {and} {very} {cue}",
    ],
}
_DRAWS = 12
"""Random numbers for one sentence: one for its frame and one for each slot."""


def generate(task: Generated) -> list[Example]:
    """Distinct sentences, with the labels in turn."""
    if task.rows > MAX_ROWS:
        raise InputError(
            f"data.generated.rows is {task.rows:,}, but at most {MAX_ROWS:,} are made. Lower it."
        )
    each = -(-task.rows // task.classes)
    texts = [_sentences(task.style, label, each) for label in range(task.classes)]
    if (made := min(map(len, texts))) < each:
        raise InputError(
            f"data.generated.rows is {task.rows:,}, but the {task.style} style has only "
            f"{made * task.classes:,} distinct sentences. Lower it, or use style: varied."
        )
    places = (divmod(row, task.classes) for row in range(task.rows))
    return [Example(row, texts[label][turn], str(label)) for row, (turn, label) in enumerate(places, 1)]


def _sentences(style: str, label: int, count: int) -> list[str]:
    words = {slot: choices.split(",") for slot, choices in _WORDS.items()} | {"cue": _CUES[label].split()}
    # Even pieces are literal text, and odd ones name a slot.
    frames = [re.split(r"[{}]", frame) for frame in _FRAMES[style]]
    found: dict[str, None] = {}
    batch, before = 0, -1
    while before < len(found) < count:
        before, batch = len(found), batch + 1
        for first, *draws in fixed_stream(2048 * _DRAWS, style, label, batch).reshape(-1, _DRAWS).tolist():
            pieces = frames[first % len(frames)].copy()
            pieces[1::2] = [words[s][d % len(words[s])] for s, d in zip(pieces[1::2], draws, strict=False)]
            found["".join(pieces)] = None
    return list(found)[:count]
