import { useEffect, useState } from 'react';
import type { Link } from '../link';
import type { Topic } from './protocol';

const TYPING_MS = 250;

/**
 * The files to list. Those that hold what was typed come at once, even while the kernel is busy.
 * If there are none, the agent's own search steps in, which knows word stems.
 */
export function useMatches(link: Link, topics: Record<string, Topic>, query: string): string[] {
  const [found, setFound] = useState({ query: '', files: [] as string[] });
  useEffect(() => {
    if (!query) {
      return;
    }
    const timer = setTimeout(async () => {
      setFound({ query, files: await link.request('search', { query }).catch(() => []) });
    }, TYPING_MS);
    return () => clearTimeout(timer);
  }, [link, query, topics]);

  const words = folded(query).split(/\s+/).filter(Boolean);
  const matching = Object.entries(topics)
    .filter(([, topic]) => words.every((word) => searched(topic).includes(word)))
    .sort(([, a], [, b]) => b.date.localeCompare(a.date))
    .map(([file]) => file);
  const related = matching.length || found.query !== query ? [] : found.files;
  return [...matching, ...related.filter((file) => file in topics)];
}

const texts = new WeakMap<Topic, string>();

function searched(topic: Topic): string {
  const { title, tags, data, author, key } = topic;
  const text =
    texts.get(topic) ?? folded([title, ...topic.texts, ...tags, ...data, author, key].join('\n'));
  texts.set(topic, text);
  return text;
}

function folded(text: string): string {
  return text
    .normalize('NFKD')
    .replace(/[\u0300-\u036f]/g, '')
    .toLowerCase();
}
