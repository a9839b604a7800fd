"""The articles, pronouns, prepositions, conjunctions, auxiliary verbs and particles of some languages."""

from backtalk.text.languages import base_language

_WORDS = {
    "en": """a about above after again all also am an and another any anything are aren as at be because been before
        being below between both but by can cannot could couldn d did didn do does doesn doing don done down during
        each either else even ever every few for from get gets go going got had has hasn have haven having he her here
        hers him his how i if in into is isn it its just let like ll m many may me might mine more most much must my
        myself no nor not now of off on once one only onto or other our ours out over own per please re s shall she
        should so some something still such t than that the their theirs them then there these they this those though
        through to too under until up upon us ve very via was wasn we well were what when where whether which while who
        whom whose why will with within without won would wouldn yes yet you your yours yourself""",
    "de": """ab aber alle allem allen aller alles als also am an ans auch auf aus bei beim bin bis bist bitte da dabei
        dafür damit dann darf darfst das dass dazu dein deine deinem deinen deiner deines dem den denen denn der deren
        des dich die dies diese diesem diesen dieser dieses dir doch dort du durch ein eine einem einen einer eines er
        es etwas euch euer eure eurem euren eurer für gegen gibt hab habe haben habt hast hat hatte hätte hier ich ihm
        ihn ihnen ihr ihre ihrem ihren ihrer ihres im in ins ist ja jede jedem jeden jeder jedes kann kannst kein keine
        keinem keinen keiner können könnt könnte könnten mal man mehr mein meine meinem meinen meiner mich mir mit
        möchte möchten möchtest muss müssen musst nach nein nicht noch nun nur ob oder ohne schon sehr seid sein seine
        seinem seinen seiner seit sich sie sind so soll sollen sollte sollten solltest über um und uns unser unsere
        unserem unseren unserer unter vom von vor wann war wäre waren warum was weil welche welchem welchen welcher
        welches wenn wer werde werden wie will willst wir wird wirst wo wollen worden wurde würde wurden würden würdest
        zu zum zur zwischen""",
    "fr": """a à afin ai as au aussi aux avec avez avoir avons c car ce cela ces cet cette chez comme d dans de des donc
        dont du elle elles en entre es est et étaient était été êtes être eux il ils j je l la le les leur leurs lui m
        ma mais me mes moi mon n ne ni non nos notre nous on ont ou où oui par pas peut peuvent peux plus pour pouvez qu
        que quel quelle qui s sa sans se sera ses si son sont sous suis sur t ta te tes toi ton tous tout toute toutes
        très tu un une vers vos votre vous y""",
    "es": """a al como con cuando de del desde donde el él ella ellas ellos en entre era eres es esa ese eso esta está
        están estar estas este esto estos fue ha han has hasta hay he la las le les lo los más me mi mis muy ni no nos
        nosotros nuestra nuestro o os para pero por porque puede puedes que qué se ser si sí sin sobre son su sus te ti
        tu tú tus un una unas unos usted ustedes y ya yo""",
    "it": """a ad agli ai al all alla alle anche che chi ci come con da dal dalla degli dei del dell della delle di e è
        ed essere gli ha hai hanno ho i il in io l la le lei lo loro lui ma mi mia mio ne nei nel nella noi non o per
        più può puoi quella quello questa questo se sei si sono su sua sul sulla suo ti tra tu tua tuo un una uno vi
        voi""",
    "pt": """a à ao aos as às com como da das de do dos e é ela elas ele eles em entre essa esse esta está estão este eu
        foi há isso isto já lhe mais mas me meu minha muito na não nas no nos nós nossa nosso num numa o os ou para pela
        pelo pode por que são se sem ser seu seus sobre sua suas te tem teu tu tua um uma você vocês""",
    "nl": """aan al als ben bent bij dan dat de deze die dit door een en er geen had heb hebben hebt heeft hem het hij
        hun ik in is je jij jou jouw jullie kan kun kunnen kunt maar me met mij mijn moet na naar niet nog of om ons
        onze ook op over te tot u uit uw van voor was wat we wel werd wij worden wordt zal ze zich zij zijn zo zou""",
}


def function_words(language: str) -> frozenset[str]:
    """Return the language's function words, case-folded. The set is empty if the language has no list."""
    return frozenset(_WORDS.get(base_language(language), "").casefold().split())
