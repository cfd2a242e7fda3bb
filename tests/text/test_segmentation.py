import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastnn.text.segmentation import Segmentation
from fastnn.text.segmentation_learning import learn_segmentation

CASES = {
    "characters": ("她 在 A B C 做 了 1 2 年", "他2031年去XY", "他 2 0 3 1 年 去 X Y"),
    "Chinese characters": ("她 在 ABC 做 了 12 年", "他2031年去XY", "他 2031 年 去 XY"),
    "Chinese words": ("她 在 北京 大学 读书", "北京大学的老师", "北京 大学 的 老师"),
    "longer Chinese words": ("她 在 蓝湖小镇 读书", "蓝湖小镇的老师", "蓝湖小镇 的 老师"),
    "numbers with units": ("她 1999年 来", "他2031年去", "他 2031年 去"),
    "clitics": ("I do n't see Ann 's cat .", "Bo’s dog isn't, we'd say.", "Bo ’s dog is n't , we 'd say ."),
    "clitics after the n": ("I don 't see Ann 's cat .", "Bo's dog isn't", "Bo 's dog isn 't"),
    "whole contractions": ("I don't see it .", "Bo's dog isn't.", "Bo's dog isn't ."),
    "every mark": ("I don ' t owe 3 . 5 e - mails", "isn't 2.25 x-ray", "isn ' t 2 . 25 x - ray"),
    "compounds": ("a well-known 1,000 at 9:30 , too", "x-ray, 2,500 at 8:15", "x-ray , 2,500 at 8:15"),
    "abbreviations": (
        "Dr. Li left the U.K. today . Go .",
        "Mr. Wu saw the U.S. go.",
        "Mr. Wu saw the U.S. go .",
    ),
    "posts": (
        "@ann see #cats http://a.b/c !!!",
        "@bo:#dogs!! www.x.y/z?q=1.",
        "@bo : #dogs !! www.x.y/z?q=1 .",
    ),
    "white space": ("Yes, (Ann) left.", "No, (Bo) came.", "No, (Bo) came."),
    "accents": ("I do n't see Ann 's cat", "cafe\u0301's\u200b 3.14", "cafe\u0301 's 3.14"),
}


def learnt(sentence):
    return learn_segmentation([sentence.split()] * 3)


@pytest.mark.parametrize(("data", "text", "words"), CASES.values(), ids=CASES)
def test_text_is_split_as_the_data_was(data, text, words):
    rules = Segmentation.from_settings(learnt(data).settings())
    assert [text[start:end] for start, end in rules.split(text)] == words.split()


@given(st.sampled_from(list(CASES.values())), st.text("aWwm1 \n'’tn.,-@!(中年あ\u0301]\\^", max_size=20))
def test_words_hold_every_visible_character_once(case, text):
    for rules in (learnt(case[0]), learn_segmentation([text.split() or ["a"]])):
        assert "".join(text[start:end] for start, end in rules.split(text)) == "".join(text.split())


def test_no_word_of_one_or_two_sentences_is_saved():
    rules = learn_segmentation([["Zq.", "蓝湖", "蓝湖", "蓝湖"]] * 2)
    assert rules.abbreviations == rules.chinese_words == ()


@pytest.mark.parametrize("damage", [{"joins": ["long rule"]}, {"clitics": [""]}, {"units": 1}, {"new": []}])
def test_damaged_rules_are_refused(damage):
    with pytest.raises(ValueError, match="damaged"):
        Segmentation.from_settings(Segmentation().settings() | damage)
