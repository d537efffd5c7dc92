import { deleteIcon, shareIcon } from '@jupyterlab/ui-components';
import React, { type FormEvent, useState } from 'react';
import type { Link } from '../link';
import type { Rule } from '../protocol';
import { Hint, IconButton, Paged, Section, Words } from './parts';

export function Rules({ link }: { link: Link }) {
  const { entries = [], remarks = [] } = link.state.rules ?? {};
  return (
    <Section title="Standing instructions" aside={entries.length || ''}>
      {!entries.length && (
        <Hint>Rules and definitions from your prompts are kept here, word for word.</Hint>
      )}
      <Paged items={entries} row={(rule) => <RuleRow key={rule.number} {...{ link, rule }} />} />
      {remarks.map((remark) => (
        <Hint key={remark}>
          <Words text={remark} />
        </Hint>
      ))}
      <RuleAdder link={link} />
    </Section>
  );
}

function RuleRow({ link, rule }: { link: Link; rule: Rule }) {
  const { number, text, origin } = rule;
  return (
    <li className="ctx-Rule">
      <span className="ctx-Rule-text" dir="auto">
        {text}
      </span>
      <span className="ctx-mod-quiet">{`Rule ${number} · ${origin}`}</span>
      <IconButton
        icon={shareIcon}
        label="Make it a project memory, for the team"
        onClick={() => link.act('Remember', 'remember', { text, private: false })}
      />
      <IconButton
        icon={deleteIcon}
        label="Drop this rule"
        onClick={() => link.act('Drop', 'dropRule', { number })}
      />
    </li>
  );
}

function RuleAdder({ link }: { link: Link }) {
  const [text, setText] = useState('');

  async function add(event: FormEvent) {
    event.preventDefault();
    if (await link.act('Add', 'addRule', { text })) {
      setText((now) => (now === text ? '' : now));
    }
  }

  return (
    <form className="ctx-RuleAdder" onSubmit={add}>
      <input
        className="jp-mod-styled"
        placeholder="A rule for this notebook"
        aria-label="A rule for this notebook"
        value={text}
        onChange={(event) => setText(event.target.value)}
      />
      <button
        type="submit"
        className="jp-mod-styled jp-mod-accept ctx-MainButton"
        disabled={!text.trim()}
      >
        Add
      </button>
    </form>
  );
}
